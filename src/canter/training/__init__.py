"""The one loop: collect, learn, evaluate, checkpoint."""
