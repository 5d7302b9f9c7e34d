"""Replace git stores with fresh ones that have only what the agent may see."""
