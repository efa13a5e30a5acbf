env: {id: ../benchmarks/bit_flipping.py:BitFlipping, kwargs: {bits: 15}}
algorithm: {name: dqn, hindsight: 8}
steps: 30_000
