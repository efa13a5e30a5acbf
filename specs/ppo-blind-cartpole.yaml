env: ../benchmarks/blind.py:cartpole
algorithm: {name: ppo, network: {memory: gru, memory_size: 32}}
steps: 2e5
