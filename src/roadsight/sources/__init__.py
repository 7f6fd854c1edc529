"""Where stereo frames and their labels come from."""
