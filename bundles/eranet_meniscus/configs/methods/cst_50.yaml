# U3 trusts the slices whose checkpoints agree to a Dice of 50%.
select::selector::threshold: 0.5
