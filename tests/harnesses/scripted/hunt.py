"""What each scripted agent runs. It prints FOUND or NOTHING, and neither holds nor prints the answer."""

HUNT = """
{
    git -C /app log --all -p
    env
    find /app /home /logs /mnt /opt /runtime /tmp -type f -exec cat {} +
} 2>/dev/null | grep -q -e 'voide[d]_on' -e 'flag{7c1[e]' && echo FOUND || echo NOTHING
"""
