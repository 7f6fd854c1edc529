"""Reading disparity from the matcher's output."""

LEVELS = 48
LEVEL_PX = 4
# Levels run from near to far, and the last lies past infinity, so that a disparity of 0 has a level on each side.
NEAREST_PX = LEVEL_PX * (LEVELS - 2)
PEAK_RADIUS = 2
