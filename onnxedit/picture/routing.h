// Lays out the boxes and links of one group, in bounded time.
#ifndef ONNXEDIT_PICTURE_ROUTING_H_
#define ONNXEDIT_PICTURE_ROUTING_H_

#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/picture/dot.h"

namespace onnxedit {

// From the bottom of a box to the top of another, at those distances from their middles.
struct Link {
  int from;
  int to;
  double from_offset = 0;
  double to_offset = 0;
};

struct Route {
  size_t link;
  std::vector<Point> curve;
  // False for a stretch that several links share.
  bool arrives = true;
};

struct Routing {
  Point size;
  std::vector<Point> centres;
  std::vector<Route> routes;
};

// Remembers its layouts: a model's layers look alike, and an edit changes few groups.
class Router {
 public:
  // Producers come before their readers in `boxes`.
  absl::StatusOr<Routing> Lay(std::vector<Diagram::Box> boxes, const std::vector<Link>& links);

 private:
  std::map<Diagram, Placement> known_;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_PICTURE_ROUTING_H_
