# Add --data for nltcs, baudio, dna or another density-estimation set.
data: plants
minutes: 5
