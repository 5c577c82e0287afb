// Package deploy judges the deploy itself: its command, the versions, whether the service came to rest, and whether
// the load reached it.
//
// # An expected version
//
// Another version in the last stretch fails the run. It is inconclusive instead if:
//
//   - the other comes only from a class that never shared a version with the rest, since that may be a document's
//     own;
//   - no answer names a version lately, or too many polls failed, or the old version named none and many answers
//     still do not;
//   - the expected one has not answered often enough, on enough new connections, or for several times the longest
//     absence from which another came back;
//   - some class was not sent since the old version went;
//   - the run has a deploy command and began on the expected version alone.
//
// A pass states the share of traffic that its answers on new connections would miss once in a thousand runs.
// --expect-change asks the same of whichever version the run ends on, and fails if it began with that one.
//
// # No expected version
//
// Each class's rollout is followed from the versions that answered before the command. It fails if it ends on an old
// version after a new one has gone, or on both. The latter is inconclusive if the run's duration ended it before a
// run without one would have given up. An old version that came back for a while is a warning.
//
// # Stability
//
// The replicas that the run began with are not new. A replica that no request had reached also looks new, so a late
// id fails the run only if it would have been met sooner had it been there, or if new instances keep vanishing. A run
// that was interrupted or cut short has no real end, so its version and stability are inconclusive.
//
// # Caches
//
// The run is inconclusive if caches gave every answer after the deploy, or only expired copies at the end. Without a
// command, that is since the last change of version or instance, or else the run's second half. If only some classes
// were cached, they are listed as not checked.
package deploy
