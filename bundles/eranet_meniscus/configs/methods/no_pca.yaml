# Without prototype consistency alignment.
mean_teacher::prototype_loss: null
