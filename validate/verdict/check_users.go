package verdict

// userCheckers returns a checker for each thing that the run's users were to keep.
func userCheckers(r *run) (checkers []checker) {
	asked := r.Load.Users
	if asked == nil {
		return nil
	}
	if len(asked.Writes) > 0 {
		checkers = append(checkers, newWriteChecker(r))
	}
	if asked.Users > 0 {
		checkers = append(checkers, newSessionChecker(r))
	}
	if len(asked.Journeys) > 0 {
		checkers = append(checkers, newJourneyChecker(r))
	}
	if asked.Assets {
		checkers = append(checkers, newAssetChecker(r))
	}
	return checkers
}
