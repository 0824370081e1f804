import WhorlCAdwaita
import WhorlCSystem
import WhorlGLib
import WhorlSheetModel

/// A drawn fingerprint. Each state has a badge as well as a colour, so that it can be told without the colour.
@MainActor package final class FingerprintView {
  package let widget: Object
  private let drawing = Drawing()

  package init(size: Int) {
    widget = Object(
      gtk_drawing_area_get_type(),
      [
        "content-width": size, "content-height": size, "halign": GTK_ALIGN_CENTER.rawValue,
        "accessible-role": GTK_ACCESSIBLE_ROLE_IMG.rawValue,
      ])
    // The widget keeps the drawing, since it may stay on the screen for longer than this object lasts.
    gtk_drawing_area_set_draw_func(
      widget.pointer(),
      { area, canvas, width, _, data in
        var colour = GdkRGBA()
        let widget = UnsafeMutableRawPointer(area)?.assumingMemoryBound(to: GtkWidget.self)
        gtk_style_context_get_color(gtk_widget_get_style_context(widget), &colour)
        Box<Drawing>.borrow(data)?.draw(on: canvas, size: Double(width), colour: colour)
      }, Box.retain(drawing), releaseBox)
  }

  /// `share` is how much of the print to colour, from 0 to 1, as an enrolment goes on.
  package func show(_ mark: Mark, share: Double = 1) {
    widget.setClass(drawing.mark.styleClass, false)
    widget.setClass(mark.styleClass, true)
    widget.setAccessibleName(mark.spokenName)
    drawing.mark = mark
    drawing.share = share
    gtk_widget_queue_draw(widget.pointer())
  }

}

private final class Drawing {
  var mark = Mark.off
  var share = 1.0

  /// Draws in a square that reaches from -1 to 1.
  func draw(on canvas: OpaquePointer?, size: Double, colour: GdkRGBA) {
    func stroke(_ lines: [[Point]], opacity: Double) {
      for line in lines {
        cairo_new_sub_path(canvas)
        for point in line { cairo_line_to(canvas, point.x, point.y) }
      }
      cairo_set_source_rgba(
        canvas, Double(colour.red), Double(colour.green), Double(colour.blue), Double(colour.alpha) * opacity)
      cairo_stroke(canvas)
    }
    cairo_scale(canvas, size / 2, size / 2)
    cairo_translate(canvas, 1, 1)
    cairo_set_line_width(canvas, 0.075)
    cairo_set_line_cap(canvas, CAIRO_LINE_CAP_ROUND)
    cairo_set_line_join(canvas, CAIRO_LINE_JOIN_ROUND)
    guard mark != .password else { return stroke(Shapes.padlock, opacity: 1) }

    let ridges = mark.badge == nil ? Shapes.ridges : Shapes.ridgesAroundBadge
    if share < 1 { stroke(ridges, opacity: 0.2) }
    stroke(Shapes.start(of: ridges, share: share), opacity: 1)
    if let badge = mark.badge { stroke(Shapes.inBadge(badge), opacity: 1) }
  }
}

private typealias Point = (x: Double, y: Double)

private enum Shapes {
  private static let badgeCentre = Point(0.58, 0.58)

  /// A whorl: open rings around a short core, each with its gaps somewhere else.
  static let ridges: [[Point]] = {
    let arcs: [(ring: Double, from: Double, to: Double)] = [
      (1, 130, 430), (2, 285, 420), (2, 85, 258), (3, 165, 400), (3, 62, 146), (4, 228, 352), (4, 112, 213),
      (4, 367, 456), (5, 196, 300), (5, 312, 392), (5, 128, 184),
    ]
    let core = [Point(0, -0.06), Point(0, 0.06)]
    return [core] + arcs.map { arc(width: $0.ring * 0.158, height: $0.ring * 0.17 + 0.08, from: $0.from, to: $0.to) }
  }()

  static let ridgesAroundBadge = ridges.flatMap { ridge in
    ridge.split { hypot($0.x - badgeCentre.x, $0.y - badgeCentre.y) < 0.5 }.filter { $0.count > 1 }.map(Array.init)
  }

  static let padlock: [[Point]] = [
    [(-0.5, -0.1), (0.5, -0.1), (0.5, 0.7), (-0.5, 0.7), (-0.5, -0.1)], [(0, 0.2), (0, 0.4)],
    [(-0.3, -0.1)] + arc(width: 0.3, height: 0.3, from: 180, to: 360).map { ($0.x, $0.y - 0.4) } + [(0.3, -0.1)],
  ]

  static func inBadge(_ sign: [[Point]]) -> [[Point]] {
    ([arc(width: 0.35, height: 0.35, from: 0, to: 360)] + sign).map { line in
      line.map { ($0.x + badgeCentre.x, $0.y + badgeCentre.y) }
    }
  }

  /// The first part of the lines, by their number of points.
  static func start(of lines: [[Point]], share: Double) -> [[Point]] {
    var left = Int(Double(lines.joined().count) * share)
    return lines.map { line in
      defer { left -= line.count }
      return Array(line.prefix(max(left, 0)))
    }
  }

  /// A part of an ellipse. The angles are in degrees, clockwise from the right.
  private static func arc(width: Double, height: Double, from start: Double, to end: Double) -> [Point] {
    let steps = Int((end - start) * width / 1.5) + 8
    return (0...steps).map { step in
      let angle = (start + (end - start) * Double(step) / Double(steps)) * .pi / 180
      return (width * cos(angle), height * sin(angle))
    }
  }
}

extension Mark {
  /// libadwaita's name for the colour.
  fileprivate var styleClass: String {
    switch self {
    case .waiting, .password: "accent"
    case .off: "dim-label"
    case .hint: "warning"
    case .miss: "error"
    case .success: "success"
    }
  }

  fileprivate var badge: [[Point]]? {
    switch self {
    case .waiting, .off, .password: nil
    case .hint: [[(0, -0.17), (0, 0.03)], [(0, 0.17), (0, 0.171)]]
    case .miss: [[(-0.12, -0.12), (0.12, 0.12)], [(-0.12, 0.12), (0.12, -0.12)]]
    case .success: [[(-0.16, 0.01), (-0.04, 0.13), (0.16, -0.11)]]
    }
  }
}
