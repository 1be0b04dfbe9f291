# Add --data for the other six sets.
data: 2spirals
minutes: 1
