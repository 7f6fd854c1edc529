"""Networks, losses, data, the trainer and export. This is the only package that imports PyTorch."""
