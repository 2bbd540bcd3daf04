"""From transcript files to snapshots. Nothing here imports Django or stores anything."""
