package gate

var userRows []Row
