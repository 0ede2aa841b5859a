# STAMP for make study-cpu: half the cost of cpu.yaml, so that the study fits into two hours. Too small for wide scans.
patch_voxels: 98304  # 64 x 48 x 32
network_def::widths: [16, 16, 32, 48, 64]
max_steps: 3600
inferer::most_voxels: 294912  # three patches; so small a network goes astray when it sees a wide scan at once
