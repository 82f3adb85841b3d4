"""What the neighbours among many rows tell: labels for the unlabelled, copies, wrong labels."""
