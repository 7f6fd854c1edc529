# The paper's model at half size, set to learn a few pairs by heart as quickly as a CPU can.
base: ddstereo
name: fit
size: [640, 144]
epochs: 200
batch: 2
optimizer: muon
rate: 0.01
rate_drops: []
flip: 0
crop: 0
mix: 0
photometric: 0
