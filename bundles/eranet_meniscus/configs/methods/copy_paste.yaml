# Copy-Paste in place of edge replacement.
edge_replacement: {_target_: common.transforms.CopyPaste}
