"""From a stereo pair to a `Scene`."""
