"""Networks: encoders, memory, action distributions and normalisers."""
