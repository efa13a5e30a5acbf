# A short replay forgets the early crashes, and fewer updates buy more steps.
env: {id: LunarLander-v3, num_envs: 16}
algorithm: {name: dqn, updates_per_step: 0.125, replay_size: 1e5}
steps: 6e5
