import Testing
import WhorlClient
import WhorlSheetModel
import WhorlWire

struct SheetQueueTests {
  private var queue = SheetQueue()

  /// Two requests, in a sheet that has had the focus since second 10.
  init() {
    for token: Int64 in [1, 2] {
      var request = SheetRequest(token: token)
      request.factors = [.finger, .passcode]
      queue.add(
        QueuedRequest(request, for: Purpose(program: "/bin/a", pid: 2, action: .authenticate)), at: .seconds(10))
    }
    queue.setFocus(true, at: .seconds(10))
    queue.ask(SheetQuestion("Password:", isSecret: true), for: 1)
  }

  @Test mutating func `no request is in front between two, or without the focus`() {
    #expect(queue.inFront == 1)
    queue.end(1, .succeeded, at: .seconds(20))
    queue.advance(to: .seconds(20.6))
    #expect(queue.inFront == nil && queue.content(at: .seconds(20.6))?.mark == .success)
    #expect(queue.nextChange(after: .seconds(20.6)) == .milliseconds(20_700))
    queue.advance(to: .seconds(21))
    #expect(queue.inFront == 2)
    queue.setFocus(false, at: .seconds(22))
    #expect(queue.inFront == nil && queue.content(at: .seconds(22))?.mark == .off)
  }

  @Test mutating func `steady typing never gets through, and a pause or a click does`() {
    let admitted = (0..<100).map { queue.admitKey(endsTyping: false, at: .seconds(10) + .milliseconds(700) * $0) }
    let submitted = queue.submit(at: .seconds(80))
    let afterPause = queue.admitKey(endsTyping: false, at: .seconds(81))
    #expect(!admitted.contains(true) && submitted == nil && afterPause)

    // The next request shuts the keys out again, so that a held Escape does not cancel them all.
    queue.end(1, .cancelled, at: .seconds(90))
    queue.advance(to: .seconds(91))
    let atOnce = queue.admitKey(endsTyping: true, at: .seconds(91.1))
    queue.click(at: .seconds(91.15))
    let afterClick = queue.admitKey(endsTyping: false, at: .seconds(91.2))
    #expect(!atOnce && afterClick)
  }

  @Test mutating func `an instant without the focus does not cut a password in two`() {
    queue.setFocus(false, at: .seconds(20))
    queue.setFocus(true, at: .seconds(20.01))
    #expect(queue.content(at: .seconds(20.02))?.takesKeys == true)
    queue.setFocus(false, at: .seconds(21))
    queue.setFocus(true, at: .seconds(22))
    #expect(queue.content(at: .seconds(22.1))?.takesKeys == false)
  }

  @Test mutating func `the click that gives the focus lets keys in, even if it is reported first`() {
    queue.setFocus(false, at: .seconds(20))
    queue.click(at: .seconds(30))
    queue.setFocus(true, at: .seconds(30.01))
    #expect(queue.content(at: .seconds(30.1))?.takesKeys == true)
  }

  @Test mutating func `after a touch the sheet stays for the rest of a password, but not for ever`() {
    queue.end(1, .succeeded, at: .seconds(20))
    for step in 0..<20 {
      let now = Duration.seconds(20) + .milliseconds(500) * step
      _ = queue.admitKey(endsTyping: false, at: now)
      queue.advance(to: now)
      #expect(queue.requests.count == (now < .seconds(25.7) ? 2 : 1))
    }
  }

  @Test mutating func `once the finger's step is over, nothing invites a touch`() {
    queue.show(SheetStatus(.ready, "Touch"), for: 1, at: .seconds(20))
    queue.ask(SheetQuestion("Code:", isSecret: false, fingerWillDo: false), for: 1)
    let content = queue.content(at: .seconds(21))
    #expect(content?.mark == .password && content?.status == "" && content?.question?.label == "Code:")
  }
}
