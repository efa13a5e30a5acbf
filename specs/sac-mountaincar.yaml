# Only a sustained push reaches the flag, so the noise persists, through a long warm-up too.
env: MountainCarContinuous-v0
algorithm: {name: sac, noise_steps: 50, warm_up_steps: 15000}
steps: 5e4
