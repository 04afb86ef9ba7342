// Names that are no part of anyone's work. The last two hold keys, which the service also drops under other names.

export const NEVER_SENT = [".git", "__MACOSX", ".DS_Store", ".rai_profile", ".rai_secret"];
