"""Experience kept to be learnt from again."""
