package verdict

func streamCheckers(*run) []checker { return nil }
