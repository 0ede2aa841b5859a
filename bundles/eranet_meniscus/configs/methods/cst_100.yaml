# U3 trusts the slices whose checkpoints agree to a Dice of 100%.
select::selector::threshold: 1.0
