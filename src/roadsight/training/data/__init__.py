"""Training samples: reading, augmentation and what is prepared ahead."""
