import Foundation
import Whorl
import WhorlWire

/// The attributes of an item that only the `SecItem` calls understand. They are kept, as JSON, in
/// `ItemInfo.attributes`.
struct Attributes: Codable {
  /// `ItemInfo.isBoundToDevice` looks for this JSON in stored items, so the names of the cases must not change.
  enum Value: Codable, Equatable {
    case text(String)
    case data(Data)
    case number(Int)

    init?(_ entry: Any) {
      if let text = entry as? String {
        self = .text(text)
      } else if let data = entry as? Data {
        self = .data(data)
      } else if let number = (entry as? NSNumber)?.intValue ?? (entry as? Bool).map({ $0 ? 1 : 0 }) ?? entry as? Int {
        self = .number(number)
      } else {
        return nil
      }
    }

    var object: Any {
      switch self {
      case .text(let text): text
      case .data(let data): data
      case .number(let number): NSNumber(value: number)
      }
    }

    /// The value as text for an item's name. Data that is UTF-8 gives the same name as the equal string, because
    /// keychain wrapper libraries use both forms for one item.
    var nameText: String {
      switch self {
      case .text(let text): text
      case .number(let number): String(number)
      case .data(let data):
        if !data.contains(0), let text = String(data: data, encoding: .utf8) {
          text
        } else {
          "base64:" + data.base64EncodedString()
        }
      }
    }

    /// True for an empty string and for zero, which Apple's keychain does not tell from an attribute that was left out.
    var isBlank: Bool { self == .text("") || self == .number(0) }
  }

  /// The keys of the attributes that are stored, matched and returned as they are.
  static let keys = [
    "pdmn", "agrp", "gena", "labl", "desc", "icmt", "crtr", "type", "invi", "nega", "sync", "srvr", "port", "path",
    "ptcl", "sdmn", "atyp", "vwht",
  ]

  var values: [String: Value] = ["pdmn": .text("ak"), "sync": .number(0)]
  /// The program that added the item.
  var owner: String?

  init(of info: ItemInfo) { self.init(stored: info.attributes) }

  init(stored bytes: [UInt8]) {
    if let stored = try? JSONDecoder().decode(Self.self, from: Data(bytes)) { self = stored }
  }

  var bytes: [UInt8] { Array((try? JSONEncoder().encode(self)) ?? Data()) }

  var itemClass: ItemClass { values["class"] == .text(ItemClass.internet.rawValue) ? .internet : .generic }
  var isSynchronizable: Bool { values["sync"]?.isBlank == false }

  /// The item's `ItemName.variant`: all that identifies it, besides its service or server and its account. Stored names
  /// hold this text, so its format must not change.
  var variant: String {
    var labels = [("agrp", "group")]
    if itemClass == .internet {
      labels += [
        ("ptcl", "protocol"), ("port", "port"), ("path", "path"), ("sdmn", "domain"), ("atyp", "authentication"),
      ]
    }
    let words = labels.compactMap { key, label in
      values[key].flatMap { $0.isBlank ? nil : label + "=" + $0.nameText.shellWord }
    }
    return ((itemClass == .internet ? ["internet"] : []) + words + (isSynchronizable ? ["synchronizable"] : []))
      .joined(separator: " ")
  }
}

/// The classes of item that Whorl stores: generic passwords and internet passwords.
enum ItemClass: String {
  case generic = "genp"
  case internet = "inet"

  /// The attribute that an item's service is made from.
  var serviceKey: String { self == .generic ? "svce" : "srvr" }

  /// The service under which an item is stored. An item with an empty service gets one that is named for this program.
  /// On iOS each app has a keychain of its own, and wrapper libraries rely on that: they store items with no service,
  /// and delete by class alone.
  func service(for given: String) -> String {
    (self == .internet ? "internet:" : "") + (given.isEmpty ? "program:" + programName : given)
  }
}

extension ItemInfo {
  /// True for an item that Whorl 0.1 stored with a group or as synchronisable. That version kept both attributes out of
  /// the item's name, and found the item whether or not a query asked for synchronisable ones.
  var isFromBeforeVariants: Bool { name.variant == "" && Attributes(of: self).variant != "" }
}

/// The format of `kSecValuePersistentRef`: the service, the account, and a variant if there is one, each after its
/// length. Programs store these references, so the format must not change.
extension ItemName {
  init(persistentReference: Data) throws(WireError) {
    var reader = WireReader(SecretBytes(persistentReference))
    self.init(service: try reader.next(), account: try reader.next())
    variant = reader.isAtEnd ? "" : try reader.next() as String
  }

  var persistentReference: Data {
    let writer = WireWriter().put(service).put(account)
    if let variant, !variant.isEmpty { writer.put(variant) }
    return Data(writer.bytes)
  }
}
