# Only a sustained push reaches the flag, so the noise persists.
env: MountainCarContinuous-v0
algorithm: {name: sac, noise_steps: 30}
steps: 4e4
