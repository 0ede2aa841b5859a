# U3 trusts the slices whose checkpoints agree to a Dice of 60%.
select::selector::threshold: 0.6
