# Without edge replacement augmentation.
edge_replacement::classes: "$@knee.without_menisci()"
