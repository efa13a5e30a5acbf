env: ../benchmarks/blind.py:cartpole
algorithm: {name: dqn, burn_in: 4, network: {hidden: [64, 64], memory: gru, memory_size: 32, memory_steps: 8}}
steps: 6e4
