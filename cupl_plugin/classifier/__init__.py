"""The only code that turns a bank and images into scores, probabilities and labels."""
