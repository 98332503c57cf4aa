"""The worker: a read agent and a decide agent on Faust, with the delivery promises that it lacks."""
