"""The images track. A stage's file has the coordinator's task and the steps that sites answer."""
