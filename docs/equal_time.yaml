# Gives ERANet's labels-only baseline as many minutes as the default takes under cpu.yaml: its steps are cheaper.
max_steps: 7500
