# Ten episodes of an expert among many random ones. benchmarks/offline.py records them.
env: canter/CartPole-v1
algorithm: {name: iql, network: {hidden: [64, 64]}}
dataset: [cartpole/few-v0, cartpole/random-v0]
steps: 10_000
