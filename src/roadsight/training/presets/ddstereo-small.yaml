# The open-set recipe at a size that a CPU trains in minutes. It is for trying things out, and is not accurate.
base: ddstereo-open
name: ddstereo-small
size: [512, 128]
trunk_weights: timm/resnet18.a1_in1k
trunk_depths: [1, 1, 1]
width: 64
correlation_steps: [12, 8, 4, 4]
depth_widths: [32, 32, 64, 64]
decoder_layers: 2
query_count: 24
query_groups: 4
epochs: 4
batch: 4
optimizer: muon
rate: 0.02
rate_drops: []
mix: 0
