"""English function words, in lower case. Negations are apart, since they carry the meaning of a text."""

_ARTICLES_AND_AMOUNTS = """
    a an the this that these those some any each every all both either another other others such
    much many more most few fewer less least several enough own same
"""
_PRONOUNS = """
    i me my mine myself we us our ours ourselves you your yours yourself yourselves
    he him his himself she her hers herself it its itself they them their theirs themselves
    one someone anyone everyone somebody anybody everybody something anything everything
    who whom whose which what whoever whichever whatever
"""
_AUXILIARIES = """
    be am is are was were been being have has had having do does did doing done
    will would shall should can could may might must ought
"""
_CONTRACTIONS = """
    i'm i've i'd i'll we're we've we'd we'll you're you've you'd you'll he's he'd he'll she's she'd she'll
    it's it'd it'll they're they've they'd they'll that's there's here's what's who's where's how's let's
    s t d m ll re ve
"""
_PREPOSITIONS = """
    about above across after against along among around as at before behind below beneath beside besides between
    beyond by despite down during except for from in inside into near of off on onto out outside over per since
    through throughout till to toward towards under until up upon via with within
"""
_CONJUNCTIONS = """
    and or but so yet if unless because although though while whereas whether than
    when whenever where wherever why how
"""
_ADVERBS = """
    also again already else even ever here however just now once only quite rather still then there therefore
    thus too very
"""
_NEGATED_VERBS = """
    ain't aren't can't couldn't didn't doesn't don't hadn't hasn't haven't isn't mightn't mustn't needn't shan't
    shouldn't wasn't weren't won't wouldn't
"""
_NEGATIONS = "no not n't cannot never none nobody nothing nowhere neither nor without hardly barely scarcely"

STOP_WORDS = frozenset(
    (
        _ARTICLES_AND_AMOUNTS + _PRONOUNS + _AUXILIARIES + _CONTRACTIONS + _PREPOSITIONS + _CONJUNCTIONS + _ADVERBS
    ).split()
)
NEGATIONS = frozenset((_NEGATIONS + _NEGATED_VERBS + _NEGATED_VERBS.replace("'", "")).split())
