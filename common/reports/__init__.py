"""Pictures and pages made from data and saved results."""
