# Without pretraining: the later stage gets its steps.
pretrain::share: 0
meta_train::fresh: true
meta_schedule: "@schedule"  # the rate for a network that starts from nothing
unlabeled_patches::foreground: 0  # no network knows yet where the structures are
