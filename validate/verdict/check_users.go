package verdict

func userCheckers(*run) []checker { return nil }
