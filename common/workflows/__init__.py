"""What users run: training set-up, prediction and evaluation. Modules are imported singly, to keep start-up short."""
