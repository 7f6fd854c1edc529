# The paper's open-set recipe: the same model, trained on KITTI and on frames with rendered obstacles.
base: ddstereo
name: ddstereo-open
extra_share: 1
