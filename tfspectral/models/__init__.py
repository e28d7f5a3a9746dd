"""Networks, classical baselines, and the saved model that wraps one."""
