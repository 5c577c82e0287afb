package gate

var streamRows []Row
