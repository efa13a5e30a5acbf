# Gymnasium-Robotics 1.4.2 builds Fetch with MuJoCo 3.3.7, and fails to with 4.2.
env: gymnasium_robotics:FetchReach-v4
algorithm: {name: sac, hindsight: 8}
steps: 8_000
