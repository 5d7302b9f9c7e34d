"""Results, options, rules, bounded reading and workers: what every other package builds on."""
