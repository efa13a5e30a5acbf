# Hovering is safe, so it takes persistent noise to find a landing, and a long view to value one.
env: {id: LunarLanderContinuous-v3, num_envs: 16}
algorithm: {name: sac, gamma: 0.995, n_steps: 5, noise_steps: 8, updates_per_step: 0.1, replay_size: 1e5}
steps: 4e5
