# Add --data for the other density-estimation sets.
data: plants
minutes: 5
