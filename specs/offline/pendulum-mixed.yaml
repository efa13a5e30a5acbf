# Ten episodes of an expert among many random ones. benchmarks/offline.py records them.
env: canter/Pendulum-v1
algorithm: {name: iql, network: {hidden: [64, 64]}}
dataset: [pendulum/few-v0, pendulum/random-v0]
steps: 10_000
