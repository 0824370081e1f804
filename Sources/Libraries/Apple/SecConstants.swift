import Foundation

// The keys and values of keychain queries, with the strings that Apple's have.

// MARK: Classes

/// The key of an item's class.
nonisolated(unsafe) public let kSecClass: CFString = "class"
/// A password that is found by its service and account.
nonisolated(unsafe) public let kSecClassGenericPassword: CFString = "genp"
/// A password that is found by its server, account, protocol, port, path, domain and type of authentication.
nonisolated(unsafe) public let kSecClassInternetPassword: CFString = "inet"
/// Declared so that code compiles; it is not supported.
nonisolated(unsafe) public let kSecClassCertificate: CFString = "cert"
/// A private key that this program has made with ``SecKeyCreateRandomKey(_:_:)``.
nonisolated(unsafe) public let kSecClassKey: CFString = "keys"
/// Declared so that code compiles; it is not supported.
nonisolated(unsafe) public let kSecClassIdentity: CFString = "idnt"

// MARK: Attributes

/// With the account, what an item is found by.
nonisolated(unsafe) public let kSecAttrService: CFString = "svce"
/// With the service, what an item is found by.
nonisolated(unsafe) public let kSecAttrAccount: CFString = "acct"
/// A ``SecAccessControl``: the rule that the daemon enforces.
nonisolated(unsafe) public let kSecAttrAccessControl: CFString = "accc"
/// When the item was added. The daemon sets it.
nonisolated(unsafe) public let kSecAttrCreationDate: CFString = "cdat"
/// When the item was last changed. The daemon sets it.
nonisolated(unsafe) public let kSecAttrModificationDate: CFString = "mdat"
/// An attribute that is stored, matched and returned.
nonisolated(unsafe) public let kSecAttrAccessible: CFString = "pdmn"
/// Part of an item's identity. A query without it searches every group.
nonisolated(unsafe) public let kSecAttrAccessGroup: CFString = "agrp"
/// An attribute that is stored, matched and returned.
nonisolated(unsafe) public let kSecAttrGeneric: CFString = "gena"
/// An attribute that is stored, matched and returned.
nonisolated(unsafe) public let kSecAttrLabel: CFString = "labl"
/// An attribute that is stored, matched and returned.
nonisolated(unsafe) public let kSecAttrDescription: CFString = "desc"
/// An attribute that is stored, matched and returned.
nonisolated(unsafe) public let kSecAttrComment: CFString = "icmt"
/// An attribute that is stored, matched and returned.
nonisolated(unsafe) public let kSecAttrCreator: CFString = "crtr"
/// An attribute that is stored, matched and returned.
nonisolated(unsafe) public let kSecAttrType: CFString = "type"
/// An attribute that is stored, matched and returned.
nonisolated(unsafe) public let kSecAttrIsInvisible: CFString = "invi"
/// An attribute that is stored, matched and returned.
nonisolated(unsafe) public let kSecAttrIsNegative: CFString = "nega"
/// Part of an item's identity. A query without this attribute finds only items that are not synchronisable. Whorl never
/// synchronises anything.
nonisolated(unsafe) public let kSecAttrSynchronizable: CFString = "sync"
/// Matches items whatever their ``kSecAttrSynchronizable``.
nonisolated(unsafe) public let kSecAttrSynchronizableAny: CFString = "syna"
/// Part of an internet password's identity.
nonisolated(unsafe) public let kSecAttrServer: CFString = "srvr"
/// Part of an internet password's identity.
nonisolated(unsafe) public let kSecAttrPort: CFString = "port"
/// Part of an internet password's identity.
nonisolated(unsafe) public let kSecAttrPath: CFString = "path"
/// Part of an internet password's identity.
nonisolated(unsafe) public let kSecAttrProtocol: CFString = "ptcl"
/// Part of an internet password's identity.
nonisolated(unsafe) public let kSecAttrSecurityDomain: CFString = "sdmn"
/// Part of an internet password's identity.
nonisolated(unsafe) public let kSecAttrAuthenticationType: CFString = "atyp"

// MARK: Accessibility

/// Stored and matched, but treated as ``kSecAttrAccessibleAfterFirstUnlock``.
nonisolated(unsafe) public let kSecAttrAccessibleWhenUnlocked: CFString = "ak"
/// The item can be read once the user's vault has been opened after a restart.
nonisolated(unsafe) public let kSecAttrAccessibleAfterFirstUnlock: CFString = "ck"
/// Stored and matched, but treated as ``kSecAttrAccessibleAfterFirstUnlock``.
nonisolated(unsafe) public let kSecAttrAccessibleAlways: CFString = "dk"
/// Stored and matched, but treated as ``kSecAttrAccessibleAfterFirstUnlockThisDeviceOnly``.
nonisolated(unsafe) public let kSecAttrAccessibleWhenUnlockedThisDeviceOnly: CFString = "aku"
/// Like ``kSecAttrAccessibleAfterFirstUnlock``, but the item is bound to the TPM if there is one, and is left out of
/// exports.
nonisolated(unsafe) public let kSecAttrAccessibleAfterFirstUnlockThisDeviceOnly: CFString = "cku"
/// Stored and matched, but treated as ``kSecAttrAccessibleAfterFirstUnlockThisDeviceOnly``.
nonisolated(unsafe) public let kSecAttrAccessibleAlwaysThisDeviceOnly: CFString = "dku"
/// Like ``kSecAttrAccessibleAfterFirstUnlockThisDeviceOnly``, but the item can be added only if the account has a
/// password.
nonisolated(unsafe) public let kSecAttrAccessibleWhenPasscodeSetThisDeviceOnly: CFString = "akpu"

// MARK: Values and results

/// The secret.
nonisolated(unsafe) public let kSecValueData: CFString = "v_Data"
/// Finds the item of that ``SecKey``.
nonisolated(unsafe) public let kSecValueRef: CFString = "v_Ref"
/// Finds the item that the reference names.
nonisolated(unsafe) public let kSecValuePersistentRef: CFString = "v_PersistentRef"
/// Return the secret, after a prompt if its rule asks.
nonisolated(unsafe) public let kSecReturnData: CFString = "r_Data"
/// Return the attributes, which takes no prompt.
nonisolated(unsafe) public let kSecReturnAttributes: CFString = "r_Attributes"
/// Return a ``SecKey``. Passwords have no such reference.
nonisolated(unsafe) public let kSecReturnRef: CFString = "r_Ref"
/// Return data that names the item.
nonisolated(unsafe) public let kSecReturnPersistentRef: CFString = "r_PersistentRef"
/// How many items to return: one of the two constants, or a number.
nonisolated(unsafe) public let kSecMatchLimit: CFString = "m_Limit"
/// The default: one result, not in an array.
nonisolated(unsafe) public let kSecMatchLimitOne: CFString = "m_LimitOne"
/// Every match, in an array.
nonisolated(unsafe) public let kSecMatchLimitAll: CFString = "m_LimitAll"

// MARK: Prompts

/// An ``LAContext``, whose proofs and settings are used.
nonisolated(unsafe) public let kSecUseAuthenticationContext: CFString = "u_AuthCtx"
/// The reason to show.
nonisolated(unsafe) public let kSecUseOperationPrompt: CFString = "u_OpPrompt"
/// Whether to prompt: one of the three constants.
nonisolated(unsafe) public let kSecUseAuthenticationUI: CFString = "u_AuthUI"
/// The default: prompt if the rule asks.
nonisolated(unsafe) public let kSecUseAuthenticationUIAllow: CFString = "u_AuthUIA"
/// Fail with ``errSecInteractionNotAllowed`` instead of prompting.
nonisolated(unsafe) public let kSecUseAuthenticationUIFail: CFString = "u_AuthUIF"
/// Leave out the items that would prompt.
nonisolated(unsafe) public let kSecUseAuthenticationUISkip: CFString = "u_AuthUIS"
/// The old form of ``kSecUseAuthenticationUIFail``.
nonisolated(unsafe) public let kSecUseNoAuthenticationUI: CFString = "u_NoAuthUI"
/// Ignored: there is one keychain.
nonisolated(unsafe) public let kSecUseDataProtectionKeychain: CFString = "nleg"
