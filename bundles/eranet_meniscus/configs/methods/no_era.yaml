# Without edge replacement augmentation.
edge_replacement::classes: []
