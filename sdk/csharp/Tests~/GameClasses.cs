// Names that games often have too. The sample and the manual's snippets are compiled beside them.
public class Player { }

public class Board { }

public class Quest { }

public class QuestBoard { }
