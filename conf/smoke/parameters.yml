# Both tracks on the built-in data, in two rounds: enough to see that everything runs.
ehr: {rounds: 2}
ofa: {rounds: 2, epochs: 1}
images: {rounds: 2}
